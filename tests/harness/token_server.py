"""An OAuth 2 server that signs short-lived tokens for one client, and publishes its key."""

import base64
import json
import ssl
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, unquote_plus

import trustme
from joserfc import jwt
from joserfc.jwk import RSAKey

from palate_service.local.server import LOOPBACK

CLIENT, SECRET, SCOPE, AUDIENCE = "urn:palate", "hush+right%41", "streams", "kafka"


class TokenServer(ThreadingHTTPServer):
    def __init__(self, folder, life_seconds):
        super().__init__((LOOPBACK, 0), _Handler)
        self.life_seconds, self.audience, self.is_down = life_seconds, AUDIENCE, False
        self.grants = []
        self.key = RSAKey.generate_key(2048, {"kid": "only", "use": "sig", "alg": "RS256"})
        self.keys_file, self.ca_file = folder / "keys.json", folder / "ca.pem"
        self.keys_file.write_text(json.dumps({"keys": [self.key.as_dict(private=False)]}))
        authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert(LOOPBACK).configure_cert(tls)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"https://{LOOPBACK}:{self.server_port}/token"
        Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, form = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        login = [unquote_plus(part) for part in login.split(":", 1)]
        wanted = {"grant_type": "client_credentials", "scope": SCOPE}
        if server.is_down or (login, dict(parse_qsl(form))) != ([CLIENT, SECRET], wanted):
            self.send_error(503 if server.is_down else 401)
            return
        now, life = int(time.time()), server.life_seconds
        claims = {"sub": CLIENT, "aud": server.audience, "iat": now, "exp": now + life + 1}
        claims |= {"scope": SCOPE, "jti": str(len(server.grants))}
        token = jwt.encode({"alg": "RS256", "kid": "only"}, claims, server.key)
        server.grants.append(token)
        body = json.dumps({"access_token": token, "token_type": "Bearer", "expires_in": life})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
