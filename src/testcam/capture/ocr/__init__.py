"""Finds known secrets in pixels with OCR, and covers them before a frame is stored."""
