"""Who the server lets in. Every request goes to the server that the test has started."""

import re
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
from nicegui import __version__

from gengdi.cli import main

SOCKET = "/_nicegui_ws/socket.io/?EIO=4&transport="
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}


def test_every_route_and_socket_wants_the_token_and_this_origin(serve, tmp_path, capsys):
    server = serve(tmp_path)
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{40,}", server.url)
    url = urlsplit(server.url)
    sockets = psutil.Process(server.process.pid).net_connections()
    assert [socket.laddr.ip for socket in sockets if socket.status == "LISTEN"] == ["127.0.0.1"]

    def get(path, **headers):
        connection = HTTPConnection(url.hostname, url.port, timeout=120)
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        connection.close()
        return response

    first = get(f"/?{url.query}")
    cookie, *attributes = first.headers["Set-Cookie"].split("; ")
    assert first.status == 200 and {"HttpOnly", "SameSite=Strict"} <= set(attributes)
    assert first.headers["Content-Security-Policy"].startswith("default-src 'self'")
    routes = [
        *((path, {}, 200) for path in ("/", "/run", f"/_nicegui/{__version__}/static/nicegui.js")),
        (f"{SOCKET}polling", {}, 200),
        (f"{SOCKET}websocket", UPGRADE, 101),
        *((path, {}, 404) for path in ("/project.toml", "/docs", "/openapi.json")),
    ]
    for path, headers, status in routes:
        assert get(path, **headers, Cookie=cookie, Origin=server.origin).status == status, path
        for refused in (
            {},
            {"Cookie": cookie[:-1]},
            {"Cookie": cookie, "Host": f"example.invalid:{url.port}"},
            {"Cookie": cookie, "Origin": "http://example.invalid"},
            {"Cookie": cookie, "Origin": f"http://127.0.0.1:{url.port + 1}"},
            {"Cookie": cookie, "Origin": "null"},
            {"Cookie": cookie, "Sec-Fetch-Site": "same-site"},
        ):
            assert get(path, **headers, **refused).status == 403, (path, refused)
    assert (
        get("/?token=%E8%80%95").status
        == get(f"/?{url.query}", Host="example.invalid").status
        == 403
    )

    assert main(["app", str(tmp_path), "--no-browser", "--port", str(url.port)]) == 2
    assert f"port {url.port} cannot be used" in capsys.readouterr().err
