"""An aiosmtpd server that appends each accepted message, parsed, to messages.jsonl.

Usage: server.py starttls|implicit|plain [DISABLED_AUTH_MECHANISM...]

It prints its port and exits when standard input closes. The local part of a
recipient selects a fault: unknown@, busy@, spam@, disconnect@ or stall@.
"""

import asyncio
import base64
import email
import email.policy
import json
import ssl
import sys

from aiosmtpd.smtp import SMTP, AuthResult

MODE = sys.argv[1]
CREDENTIALS = (b"reports@example.com", b"p@ss/w:rd#4f9a2c")


def authenticate(server, session, envelope, mechanism, data):
    return AuthResult(success=(data.login, data.password) == CREDENTIALS, handled=False)


def describe_message(envelope):
    message = email.message_from_bytes(envelope.original_content, policy=email.policy.default)
    return {
        "sender": envelope.mail_from,
        "recipients": envelope.rcpt_tos,
        "headers": {name.lower(): str(value) for name, value in message.items()},
        "body": message.get_body().get_content(),
        "attachments": [
            {"name": part.get_filename(), "content": base64.b64encode(part.get_payload(decode=True)).decode()}
            for part in message.iter_attachments()
        ],
    }


def record_message(envelope):
    with open("messages.jsonl", "a") as log:
        log.write(json.dumps(describe_message(envelope)) + "\n")


class Handler:
    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("unknown@"):
            return "550 5.1.1 no such user"
        if address.startswith("busy@"):
            return "451 4.7.1 try again later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        fault = envelope.rcpt_tos[0].partition("@")[0]
        if fault == "spam":
            return "554 5.7.1 content rejected"
        record_message(envelope)
        if fault == "disconnect":
            server.transport.abort()
        if fault == "stall":
            await asyncio.Event().wait()
        return "250 OK"


async def serve():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate.pem", "key.pem")

    def create_protocol():
        return SMTP(
            Handler(),
            hostname="localhost",
            tls_context=context if MODE == "starttls" else None,
            require_starttls=MODE == "starttls",
            authenticator=authenticate,
            auth_required=MODE != "plain",
            auth_require_tls=MODE != "implicit",  # aiosmtpd detects only STARTTLS
            auth_exclude_mechanism=sys.argv[2:],
        )

    loop = asyncio.get_running_loop()
    server = await loop.create_server(create_protocol, "127.0.0.1", 0, ssl=context if MODE == "implicit" else None)
    print(server.sockets[0].getsockname()[1], flush=True)
    await loop.run_in_executor(None, sys.stdin.read)


asyncio.run(serve())
