"""A broker that wants TLS, a login and ACLs, and a token server for it."""

import ipaddress
import time
from datetime import UTC, datetime, timedelta

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.services.kafka import LocalKafka
from tests.services.programs import wait_until
from tests.services.registry import JsonServer, basic

USER, PASSWORD = "worker", "correct-horse-battery"
_SECURITY = "org.apache.kafka.common.security"


def certify(folder, name, issuer=None, password=None):
    """Writes NAME.crt and NAME.key. Returns what is needed to issue others."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    signer, signing_key = issuer or (subject, key)
    loopback = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    certificate = (
        x509.CertificateBuilder(signer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.BasicConstraints(issuer is None, None), critical=True)
        .add_extension(x509.SubjectAlternativeName([loopback]), critical=False)
        .sign(signing_key, hashes.SHA256())
    )
    pem, lock = serialization.Encoding.PEM, serialization.NoEncryption()
    if password:
        lock = serialization.BestAvailableEncryption(password.encode())
    (folder / f"{name}.crt").write_bytes(certificate.public_bytes(pem))
    (folder / f"{name}.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, lock)
    )
    return subject, key


class TokenServer(JsonServer):
    """OIDC's client credentials grant."""

    key = RSAKey.generate_key(2048, {"kid": "test", "use": "sig", "alg": "RS256"})

    def answer(self, path, headers, body):
        if path == "/keys":
            return 200, {"keys": [self.key.as_dict(private=False)]}
        if headers["Authorization"] != basic(USER, PASSWORD):
            return 401, {"error": "invalid_client"}
        now = int(time.time())
        claims = {"sub": USER, "iss": self.url, "aud": "kafka", "iat": now, "exp": now + 3600}
        token = jwt.encode({"alg": "RS256", "kid": "test"}, claims, self.key)
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": 3600}


class SecuredKafka(LocalKafka):
    """`address` stays open and all-powerful, for the tests themselves."""

    def __init__(self, folder, tokens):
        self.folder, self.tokens = folder, tokens
        authority = certify(folder, "ca")
        certify(folder, "broker", authority)
        certify(folder, USER, authority, PASSWORD)
        keystore = folder / "broker.pem"
        keystore.write_text("".join((folder / f"broker.{x}").read_text() for x in ("key", "crt")))
        own = "listener.name.sasl"
        properties = {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": folder / "ca.crt",
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            "listener.name.mutual.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "SCRAM-SHA-512,PLAIN,OAUTHBEARER",
            f"{own}.scram-sha-512.sasl.jaas.config": _login("scram.Scram"),
            f"{own}.plain.sasl.jaas.config": _login("plain.Plain", f'user_{USER}="{PASSWORD}"'),
            f"{own}.oauthbearer.sasl.jaas.config": _login("oauthbearer.OAuthBearer"),
            f"{own}.oauthbearer.sasl.server.callback.handler.class": (
                f"{_SECURITY}.oauthbearer.OAuthBearerValidatorCallbackHandler"
            ),
            "sasl.oauthbearer.jwks.endpoint.url": f"{tokens.url}/keys",
            "sasl.oauthbearer.expected.issuer": tokens.url,
            "sasl.oauthbearer.expected.audience": "kafka",
        }
        super().__init__(folder, properties, {"SASL": "SASL_SSL", "MUTUAL": "SSL"})
        allowed = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={tokens.url}/keys"
        self.command.insert(1, allowed)

    def start(self):
        super().start()
        self.admin = AdminClient({"bootstrap.servers": self.address})
        scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        user = UserScramCredentialUpsertion(USER, scram, PASSWORD.encode())
        self.admin.alter_user_scram_credentials([user])[USER].result()
        return self

    def settings(self, login, password=PASSWORD):
        """A worker's, for a SASL mechanism or `mutual-tls`."""
        kafka = {"security.protocol": "SASL_SSL", "sasl.mechanism": login}
        if login == "mutual-tls":
            kafka = {
                "security.protocol": "SSL",
                "ssl.certificate.location": self.folder / f"{USER}.crt",
                "ssl.key.location": self.folder / f"{USER}.key",
                "ssl.key.password": password,
            }
        elif login == "OAUTHBEARER":
            kafka["sasl.oauthbearer.method"] = "oidc"
            kafka["sasl.oauthbearer.token.endpoint.url"] = f"{self.tokens.url}/token"
            kafka["sasl.oauthbearer.client.id"] = USER
            kafka["sasl.oauthbearer.client.secret"] = password
        else:
            kafka |= {"sasl.username": USER, "sasl.password": password}
        kafka["ssl.ca.location"] = self.folder / "ca.crt"
        address = self.addresses["MUTUAL" if login == "mutual-tls" else "SASL"]
        return {"bootstrap_servers": address} | {f"kafka.{k}": v for k, v in kafka.items()}

    def allow(self, rights):
        """Each is (resource type, name, operation). A name that ends in * is a prefix."""
        acls = [
            (
                ResourceType[kind.upper().replace(" ", "_")],
                name.removesuffix("*"),
                ResourcePatternType["PREFIXED" if name.endswith("*") else "LITERAL"],
                f"User:{USER}",
                "*",
                AclOperation[operation.upper()],
                AclPermissionType.ALLOW,
            )
            for kind, name, operation in rights
        ]
        for done in self.admin.create_acls([AclBinding(*acl) for acl in acls]).values():
            done.result()
        for acl in acls:
            wait_until(
                lambda a=acl: self.admin.describe_acls(AclBindingFilter(*a)).result(), "ACLs"
            )


def _login(module, options=""):
    return f"{_SECURITY}.{module}LoginModule required {options};"
