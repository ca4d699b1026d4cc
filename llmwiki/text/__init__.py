"""Pure functions of text: terms, dates, sentences and token counts."""
