"""Reviewing a pile: the file of marks, the spreadsheet loop and the local page."""
