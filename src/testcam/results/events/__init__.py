"""Reads test events from the marks that runners' hooks write, and from JUnit reports."""
