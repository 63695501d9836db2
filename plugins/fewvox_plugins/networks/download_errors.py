"""Why a download from Hugging Face failed, and what to do about it."""

import errno
import ssl
from collections.abc import Iterator
from http import HTTPStatus

from fewvox_plugins.networks.download import WrongFile

_DISK_ERRORS = errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS, errno.ENOTDIR, errno.EEXIST


def explain_failure(error: BaseException) -> str:
    """The cause and its remedy. The hub's client wraps most causes, so this looks at the errors
    behind its own."""
    for cause in _chain(error):
        if explanation := _explain(cause):
            return explanation
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line}; try again"


def _explain(error: BaseException) -> str | None:
    from huggingface_hub.errors import OfflineModeIsEnabled

    if isinstance(error, WrongFile):
        return "what arrived has the wrong size or SHA-256; try again"
    if isinstance(error, OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE is set; unset it"
    if status := getattr(getattr(error, "response", None), "status_code", None):
        return f"the server answered {status}; {_remedy(status)}"
    if isinstance(error, ssl.SSLCertVerificationError):
        return "the server's certificate is not trusted; behind a proxy, set SSL_CERT_FILE"
    if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
        return f"its cache cannot be written ({error.strerror}); set HF_HOME to another folder"
    if isinstance(error, OSError) and (error.errno or isinstance(error, TimeoutError)):
        return f"the server cannot be reached ({error.strerror or error}); try again online"
    return None


def _remedy(status: int) -> str:
    if status == HTTPStatus.NOT_FOUND:
        return "check the repository, the commit and the file's name"
    if status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return "try again later"
    return "check the address, your HF_TOKEN and any proxy"


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
