"""Renders blocks as a page, a deck and a workbook. Nothing here computes a statistic or writes narrative."""
