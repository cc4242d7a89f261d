rules:
  unpinned-uses:
    config:
      policies:
        # The examples name this action by its tag.
        "OWNER/testcam/*": ref-pin
        "*": hash-pin
