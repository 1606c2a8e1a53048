"""The line from a job to the model actor: float32 matrices over one TCP connection.

A job makes thousands of small requests in sequence, and a Ray call costs more CPU than most of them
do in the network (docs/ray.md). So Ray places the actors and carries the address, and the rows come here.
Nothing on this line is unpickled.
"""

from __future__ import annotations

import secrets
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cluster.errors import CrewError, death_of

Rows = NDArray[np.float32]
Predict = Callable[[Rows], Rows]

HEADER = struct.Struct("<qq")  # rows and columns, or FAILED and the length of a message
FAILED = -1
GREETING_SECONDS = 30


class Address(NamedTuple):
    host: str
    port: int
    secret: bytes  # a caller opens with it, so only those whom Ray has told the address are answered


def serve(predict: Predict, host: str) -> Address:
    """Answer callers for as long as this process lives, each on a thread of its own."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, 0), family=family, backlog=socket.SOMAXCONN)
    address = Address(host, listener.getsockname()[1], secrets.token_bytes(32))

    def accept() -> None:
        while True:
            connection, _ = listener.accept()
            threading.Thread(target=_answer, args=(connection, address.secret, predict), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return address


class Link:
    """The caller's end, for one thread at a time."""

    def __init__(self, address: Address) -> None:
        try:
            self._connection = socket.create_connection((address.host, address.port))
            self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            self._connection.sendall(address.secret)
        except OSError as error:
            raise CrewError(f"cannot reach the model actor at {address.host}: {error}") from error

    def predict(self, features: Rows) -> Rows:
        """Features (B, F) to read-only outputs (B, A + 1)."""
        if features.ndim != 2:
            raise ValueError(f"features must have the shape (rows, features), not {features.shape}")
        try:
            _send_rows(self._connection, features)
            return _receive_rows(self._connection)
        except OSError as error:
            raise death_of("the model actor", error) from error

    def close(self) -> None:
        self._connection.close()


def _answer(connection: socket.socket, secret: bytes, predict: Predict) -> None:
    with connection, suppress(OSError):  # the caller has hung up
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        connection.settimeout(GREETING_SECONDS)
        if not secrets.compare_digest(_receive(connection, len(secret)), secret):
            return
        connection.settimeout(None)
        while True:
            features = _receive_rows(connection)
            try:
                outputs = predict(features)
            except Exception as error:
                message = f"the model actor failed: {error}".encode()
                connection.sendall(HEADER.pack(FAILED, len(message)) + message)
            else:
                _send_rows(connection, outputs)


def _send_rows(connection: socket.socket, rows: Rows) -> None:
    # One write, so that the other end wakes once.
    connection.sendall(HEADER.pack(*rows.shape) + np.ascontiguousarray(rows, np.float32).data)


def _receive_rows(connection: socket.socket) -> Rows:
    rows, columns = HEADER.unpack(_receive(connection, HEADER.size))
    if rows == FAILED:
        raise CrewError(_receive(connection, columns).decode())
    return np.frombuffer(_receive(connection, rows * columns * 4), np.float32).reshape(rows, columns)


def _receive(connection: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:  # one round, unless a signal or the end of the stream cuts it short
        part = connection.recv(size - len(data), socket.MSG_WAITALL)
        if not part:
            raise ConnectionResetError("the other end has closed the connection")
        data += part
    return data
