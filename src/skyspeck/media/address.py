"""Addresses of cameras and servers, and names for them that give no credential away."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from skyspeck.core.errors import SkyspeckError

_SCHEME = re.compile(r"\s*([a-z][a-z0-9+]+)://", re.IGNORECASE)
_MISTYPED = re.compile(r"(?i:rtsps?|https?):|:.*@|\?.*=")
_HOST = re.compile(r"([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?")
_SECRET_PART = re.compile(r"[^/]*[=;&:@].*|(?=[\w~%+-]*\d)[\w~%+-]{16,}")
"""Some cameras take settings in the path, the password among them, and others a long key."""


def looks_like_address(text: str) -> bool:
    """Also true of one with a slip in it, which must no more be printed than a right one."""
    return bool(_SCHEME.match(text) or _MISTYPED.search(text))


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    """Only for connecting: never print or store it."""
    server: str
    """The scheme, host and port."""
    name: str
    """The server, and as much of the path as cannot be a secret."""


def parse_address(text: str, schemes: Collection[str], role: str) -> Address:
    """`role` stands for the address in a refusal, as a faulty one has no part known to be safe."""
    start = _SCHEME.match(text)
    if not start or (scheme := start[1].lower()) not in schemes:
        choices = ", ".join(f"{each}://" for each in schemes)
        raise SkyspeckError(f"{role}: must begin with one of {choices}")
    rest = text[start.end() :].strip()
    try:
        parts = urlsplit(f"//{rest}")
        host = parts.netloc.rpartition("@")[2]
        beyond = rest[len(parts.netloc) :]
        # A raw / ? or # in a password would make its first part the host, and send it to DNS.
        clear = _HOST.fullmatch(host) and parts.port != 0 and not re.match(r"[^=]*@", beyond)
    except ValueError:
        clear = False
    if not clear or not rest.isprintable():
        raise SkyspeckError(
            f"{role}: has no clear host and port; in a password, write / ? # @ as %2F %3F %23 %40"
        )
    if "@" in beyond:
        return Address(f"{scheme}://{rest}", f"{scheme}://...", f"{scheme}://...")
    server = f"{scheme}://{host}"
    return Address(f"{scheme}://{rest}", server, server + _SECRET_PART.sub("...", parts.path))
