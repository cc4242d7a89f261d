"""Removes a secret from the titles that were stored before it was registered.

A password becomes known only when a test types it, and the journal of a kept or killed run may be
uploaded. So the affected records are overwritten in place.
"""

import logging
from collections import defaultdict

from msgspec.structs import replace

from testcam.scrub import Scrubber
from testcam.storage import record_file
from testcam.storage.journal import Journal, JournalEntry, Mark
from testcam.storage.record_file import Extent, RecordFileReader

logger = logging.getLogger(__name__)


class MarkRewriter:
    def __init__(self, journal: Journal, scrubber: Scrubber) -> None:
        self._journal, self._scrubber = journal, scrubber
        #: Each stored title with its attempt id, both as it is and with escape sequences decoded.
        self._titles: set[tuple[str, int]] = set()
        self._handled_secrets: frozenset[str] = frozenset()
        #: The journal is read only once a title is known to contain a secret.
        self._reader: RecordFileReader[JournalEntry] | None = None
        self._next_record_offset = 0
        self._records_by_attempt_id: dict[int, list[tuple[Mark, Extent]]] = defaultdict(list)

    def track_title(self, mark: Mark) -> None:
        """Remember the title of `mark`, which has been scrubbed and is about to be stored."""
        from testcam.scrub.spellings import decode_escapes

        self._titles.add((mark.title, mark.attempt_id))
        self._titles.add((decode_escapes(mark.title)[0], mark.attempt_id))

    def redact_new_secrets(self, now_t: float) -> None:
        """Rewrite the marks of each attempt whose title has a secret that is new since last time."""
        if not self._titles:
            return
        secrets = self._scrubber.get_secret_values()
        if secrets is self._handled_secrets:
            return
        new_secrets, self._handled_secrets = secrets - self._handled_secrets, secrets
        attempt_ids = {
            attempt_id
            for secret in new_secrets
            for title, attempt_id in self._titles
            if secret in title
        }
        try:
            for attempt_id in sorted(attempt_ids):
                self._rewrite_attempt(attempt_id, now_t)
        except OSError as error:
            logger.debug("Cannot rewrite the journal: %s", error)
            self._journal.warn_once_per_code(
                "title-not-scrubbed",
                f"A password in a test's title could not be removed from the journal: {error}. "
                "Do not share this run's `takes` directory.",
            )

    def _rewrite_attempt(self, attempt_id: int, now_t: float) -> None:
        self._read_new_records()
        records = self._records_by_attempt_id[attempt_id]
        if not records:
            return
        last_mark = records[-1][0]
        title = self._scrubber.scrub_title(last_mark.title)
        if title != last_mark.title:
            # The renderer has read the old records already, so it needs a new one.
            rename = Mark(now_t, "rename", title, attempt_id=attempt_id)
            self.track_title(rename)
            self._journal.add_entry(rename)
        for index, (mark, extent) in enumerate(records):
            scrubbed = replace(
                mark,
                title=self._scrubber.scrub_text(mark.title),
                message=self._scrubber.scrub_text(mark.message),
                trace_path=self._scrubber.scrub_text(mark.trace_path),
                location=mark.location
                and replace(mark.location, text=self._scrubber.scrub_text(mark.location.text)),
            )
            if scrubbed != mark:
                record_file.replace_record(self._journal.path, extent, scrubbed)
                records[index] = scrubbed, extent

    def _read_new_records(self) -> None:
        self._reader = self._reader or RecordFileReader(self._journal.path, JournalEntry)
        for entry, payload in self._reader.read():
            start, end = self._next_record_offset, payload.offset + payload.size
            self._next_record_offset = end
            if isinstance(entry, Mark):
                extent = Extent(start, end - start)
                self._records_by_attempt_id[entry.attempt_id].append((entry, extent))
