"""A WSGI application with a slow function and a leak."""
from typing import Any, Callable, Dict, List

history: List[bytes] = []


def dedupe(items: List[int]) -> List[int]:
    unique: List[int] = []
    for item in items:
        if item not in unique:  # slow line
            unique.append(item)
    return unique


def remember(page: bytes) -> None:
    history.append(page * 20)


def render(items: List[int]) -> bytes:
    return ",".join(map(str, items)).encode()


def app(environ: Dict[str, Any], start_response: Callable[..., Any]) -> List[bytes]:
    page = render(dedupe(list(range(900))))
    remember(page)
    start_response("200 OK", [("Content-Length", str(len(page)))])
    return [page]
