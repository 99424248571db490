"""Tables, figures and text for a manuscript, as functions of a study and what was fitted to it."""
