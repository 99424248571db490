"""Commands that regenerate the committed files which are derived from others."""
