"""The steps of the GitHub Action that run after `entrypoint.py` has installed testcam.

In order: `baseline` and `shards` output the cache keys to restore, `run` records the script,
`prepare-upload` creates the artifacts and the cache entry, and `publish` posts the result.
"""
