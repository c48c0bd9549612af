"""Who is calling: a user's token, the App by its JWT, or one of its installations."""

import base64
import math
import secrets
import time
from dataclasses import dataclass, field

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

TOKEN_LOGIN, APP_LOGIN = "passblame-account", "passblame[bot]"


class Refusal(Exception):
    def __init__(self, status, message, headers=None):
        self.status, self.message, self.headers = status, message, headers or {}


@dataclass
class Caller:
    kind: str  # nobody, user, app or installation
    login: str = ""
    owner: str = ""
    permissions: dict = field(default_factory=dict)
    repositories: list | None = None
    expires: float = math.inf

    def sees(self, repository):
        if self.kind == "installation":
            chosen = self.repositories is None or repository.name in self.repositories
            return self.owner == repository.owner and chosen
        return self.kind != "nobody"


class Credentials:
    def __init__(self, app_id):
        self.app_id = app_id
        self.key = rsa.generate_private_key(65537, 2048)
        self.pem = self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        ).decode()
        self.token = f"ghp_{secrets.token_hex(18)}"
        self.lifetime = 3600  # of the installation tokens that are made from now on
        self.callers = {self.token: Caller("user", TOKEN_LOGIN)}

    def mint(self, owner, permissions, repositories):
        token = f"ghs_{secrets.token_hex(40)}"
        expires = time.time() + self.lifetime
        self.callers[token] = Caller(
            "installation", APP_LOGIN, owner, permissions, repositories, expires
        )
        return token

    def expire_tokens(self):
        """Sooner than their holders expect, as when a clock is wrong."""
        for caller in list(self.callers.values()):
            if caller.kind == "installation":
                caller.expires = 0

    def is_valid(self, token):
        return token in self.callers and time.time() < self.callers[token].expires

    def for_api(self, authorization):
        if not authorization:
            return Caller("nobody")
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() in ("token", "bearer") and self.is_valid(token):
            return self.callers[token]
        try:
            required = {"require": ["exp", "iat", "iss"]}
            claims = jwt.decode(token, self.key.public_key(), ["RS256"], options=required)
        except jwt.PyJWTError:
            raise Refusal(401, "Bad credentials") from None
        too_long = claims["exp"] > time.time() + 600
        if scheme.lower() != "bearer" or str(claims["iss"]) != str(self.app_id) or too_long:
            raise Refusal(401, "A JSON web token could not be decoded")
        return Caller("app")

    def for_git(self, authorization):
        scheme, _, encoded = (authorization or "").partition(" ")
        if scheme.lower() == "basic":
            name, _, token = base64.b64decode(encoded).decode().partition(":")
            if name == "x-access-token" and self.is_valid(token):
                return self.callers[token]
        return Caller("nobody")
