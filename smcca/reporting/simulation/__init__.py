"""The simulation study of ways to handle gaps."""
