"""What the server refuses."""

from harness.errors import UsageError


class Rejected(UsageError):
    """An API answers it with `status` and {"detail": the message}."""

    def __init__(self, status: int, detail: str, *, retry_after: int | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.headers = {"Retry-After": str(retry_after)} if retry_after else {}
