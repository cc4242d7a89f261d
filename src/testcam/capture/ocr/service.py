"""The OCR state that the recordings of one process share. It loads nothing until a frame needs it."""

import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from testcam.capture.ocr.client import OcrClient
    from testcam.capture.ocr.matcher import SecretMatcher


class OcrService:
    """Holds the secrets, their matcher and the workers. It is thread-safe."""

    def __init__(self) -> None:
        self._secrets: frozenset[str] = frozenset()
        self._matched_secrets: frozenset[str] = frozenset()
        self._matcher: SecretMatcher | None = None
        self._client: OcrClient | None = None
        self._lock = threading.Lock()

    @property
    def has_secrets(self) -> bool:
        return bool(self._secrets)

    def add_secrets(self, secrets: frozenset[str]) -> None:
        """Applies `secrets` to every frame that has not been stored yet."""
        with self._lock:
            if not secrets <= self._secrets:
                self._secrets |= secrets

    def get_matcher(self) -> "SecretMatcher":
        from testcam.capture.ocr.matcher import SecretMatcher

        with self._lock:
            secrets = self._secrets
            if self._matcher is None or secrets is not self._matched_secrets:
                self._matcher, self._matched_secrets = SecretMatcher(secrets), secrets
            return self._matcher

    def get_client(self) -> "OcrClient":
        from testcam.capture.ocr.client import OcrClient

        with self._lock:
            self._client = self._client or OcrClient()
            return self._client

    def close(self) -> None:
        """Ends the worker processes."""
        if self._client:
            self._client.close()
