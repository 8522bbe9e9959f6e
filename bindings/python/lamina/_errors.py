"""The package's exception."""


class Error(Exception):
    """A failure, with one of Lamina's codes, such as "not_found" or "constraint"."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message
