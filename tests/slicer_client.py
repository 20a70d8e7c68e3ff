"""What a client such as 3D Slicer receives for one fix."""

import socket

from pyigtl import MessageBase

from haustra.navigation.slicer import SlicerLink
from haustra.scope.igtl_server import IgtlServer


def slicer_messages(fix, colon):
    with IgtlServer(0) as server:
        client = socket.create_connection(("127.0.0.1", server.port))
        SlicerLink(server, colon)(fix)
    received = {}
    with client, client.makefile("rb") as stream:
        while header := stream.read(58):
            fields = MessageBase.parse_header(header)
            received[fields["device_name"]] = message = MessageBase.create_message(fields["message_type"])
            message.unpack(fields, stream.read(fields["body_size"]))
    return received
