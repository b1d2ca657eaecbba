"""HTTP/2 by hand, since no gRPC client will stall or leave an answer unread."""

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, SETTINGS, WINDOW_UPDATE = 0, 1, 4, 8
_END_STREAM, _END_HEADERS = 1, 4


def frame(kind, payload=b"", stream=0, flags=0):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def greeting(window=65_535):
    """It also acknowledges the server's settings."""
    return PREFACE + frame(SETTINGS, b"\0\4" + window.to_bytes(4)) + frame(SETTINGS, flags=1)


def call(stream, path, body, ends=True, **more):
    fields = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "server"}
    fields |= {"content-type": "application/grpc", "te": "trailers"}
    fields |= {name.replace("_", "-"): value for name, value in more.items()}
    block = "".join(f"\0{chr(len(k))}{k}{chr(len(v))}{v}" for k, v in fields.items())
    starts = range(0, len(body), 2**14)
    parts = [
        frame(DATA, body[at : at + 2**14], stream, _END_STREAM * (ends and at == starts[-1]))
        for at in starts
    ]
    return b"".join([frame(HEADERS, block.encode(), stream, _END_HEADERS), *parts])


def send_in_window(connection, calls):
    """Sends each call when the server has room for it."""
    window = 65_535
    with connection.makefile("rb") as incoming:
        for each in calls:
            while window < len(each):
                head = incoming.read(9)
                payload = incoming.read(int.from_bytes(head[:3]))
                if head[3] == WINDOW_UPDATE and not any(head[5:]):
                    window += int.from_bytes(payload)
            connection.sendall(each)
            window -= len(each)
