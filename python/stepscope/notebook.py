"""The dashboard in a notebook."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._server import Server

_servers: dict[tuple[str, bool], "Server"] = {}


class Dashboard:
    """Draws itself as a cell's result. `url` opens it in a tab of its own."""

    def __init__(self, server: "Server", url: str, height: int) -> None:
        self._server, self.url, self._height = server, url, height

    def close(self) -> None:
        """Ends its server, which otherwise runs as long as the kernel."""
        self._server.close()

    def __repr__(self) -> str:
        return f"<stepscope dashboard at {self.url}>"

    def _repr_html_(self) -> str:
        import html

        url = html.escape(self.url)
        return (
            f'<iframe src="{url}" title="stepscope" width="100%" height="{self._height:d}" '
            f'style="border: 0"></iframe>'
            f'<a href="{url}" target="_blank" rel="noreferrer">Open in a new tab</a>'
        )


def show(
    logdir: str | os.PathLike[str], *, height: int = 720, proxy_url: str | None = None
) -> Dashboard:
    """Serves a logdir, local or in a bucket, and gives its dashboard, to be a cell's last value.

    Where the kernel is on another machine than the browser, `proxy_url` or STEPSCOPE_PROXY_URL
    says how Jupyter forwards a port: "/proxy/{port}/" with jupyter-server-proxy.
    """
    from urllib.parse import urlsplit

    from ._server import Server

    path = os.path.expanduser(os.fspath(logdir))
    path = path if "://" in path else os.path.abspath(path)
    proxy_url = proxy_url or os.environ.get("STEPSCOPE_PROXY_URL")
    # A proxy passes on a Host that cannot be known here, so a token takes the place of that check.
    options = ["--private"] if proxy_url else []
    server = _servers.setdefault((path, bool(proxy_url)), Server(path, *options))
    url = server.url()
    if proxy_url:
        own = urlsplit(url)
        url = f"{proxy_url.replace('{port}', str(own.port))}#{own.fragment}"
    return Dashboard(server, url, height)
