"""Opens a bucket with the credentials that the cloud's own tools would use.

obstore alone reads keys in variables, but no profile, federation file or connection string. Its
ready-made providers fetch credentials even where none are needed, keep AWS's past their expiry,
and ask Google for no scope. Each library is imported on use, since a worker needs only one.
"""

import os
import re
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from obstore.store import from_url

from tskstream_worker.monitoring.logs import keep_secret

_SECRET_VARIABLE = re.compile(r"(AWS|AZURE|GOOGLE)_.*(PASSWORD|SECRET|SAS|TOKEN$|KEY$|_STRING$)")


def open_bucket(url: str) -> Any:
    keep_secret(value for name, value in os.environ.items() if _SECRET_VARIABLE.match(name))
    return from_url(
        url,
        retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=5)},
        client_options={
            "allow_http": True,  # only ever used for an endpoint that was given as http://
            "connect_timeout": "3s",
            "read_timeout": "10s",
            "timeout": "120s",
        },
        **CLOUDS[urlsplit(url).scheme](),
    )


def _aws() -> dict[str, Any]:
    from botocore.config import Config
    from botocore.configprovider import ConfiguredEndpointProvider
    from botocore.exceptions import BotoCoreError, NoCredentialsError
    from botocore.session import Session

    session = Session()
    session.set_default_client_config(
        Config(connect_timeout=3, read_timeout=10, retries={"max_attempts": 2})
    )

    def credentials() -> dict[str, Any]:
        if not (found := session.get_credentials()):
            raise NoCredentialsError
        keys = found.get_frozen_credentials()  # botocore renews them ten minutes ahead, or more
        return {
            "access_key_id": keys.access_key,
            "secret_access_key": keys.secret_key,
            "token": keys.token,
            "expires_at": datetime.now(UTC) + timedelta(minutes=8),
        }

    try:
        endpoint = ConfiguredEndpointProvider(
            session.full_config, session.get_scoped_config(), "s3"
        )
        config = {
            "endpoint": os.environ.get("AWS_ENDPOINT") or endpoint.provide(),
            "region": os.environ.get("AWS_REGION") or session.get_config_variable("region"),
        }
    except BotoCoreError as error:
        raise ValueError(str(error)) from None
    return {"credential_provider": credentials, "config": _given(config)}


def _google() -> dict[str, Any]:
    if any(name.startswith("GOOGLE_SERVICE_ACCOUNT") for name in os.environ):
        return {}  # obstore's own variables, which Google's library does not know
    import google.auth
    from google.auth.credentials import with_scopes_if_required
    from google.auth.transport.requests import Request

    @cache
    def account() -> Any:
        # Given scopes, `default` would also look up the project, which takes another right.
        scopes = ["https://www.googleapis.com/auth/cloud-platform"]
        return with_scopes_if_required(google.auth.default()[0], scopes)

    def credentials() -> dict[str, Any]:
        account().refresh(Request())
        expiry = account().expiry
        return {"token": account().token, "expires_at": expiry and expiry.replace(tzinfo=UTC)}

    return {"credential_provider": credentials}


def _azure() -> dict[str, Any]:
    """obstore reads the variables of Azure's SDKs. These are the ones of its command line."""
    variables = os.environ
    config = _connection(variables.get("AZURE_STORAGE_CONNECTION_STRING", "")) or {
        "account_name": variables.get("AZURE_STORAGE_ACCOUNT"),
        "account_key": variables.get("AZURE_STORAGE_KEY"),
    }
    named = variables.get("AZURE_STORAGE_ACCOUNT_NAME")
    is_anothers = named and config.get("account_name") not in (None, named)
    return {} if is_anothers else {"config": _given(config)}


def _connection(text: str) -> dict[str, Any]:
    pairs = (pair.strip().partition("=") for pair in text.split(";") if pair.strip())
    if not (parts := {name.lower(): value for name, _, value in pairs}):
        return {}
    if parts.get("usedevelopmentstorage", "").lower() == "true":
        return {"use_emulator": True}
    key, signature = parts.get("accountkey"), parts.get("sharedaccesssignature")
    keep_secret(filter(None, (key, signature)))
    account, endpoint = parts.get("accountname"), parts.get("blobendpoint")
    if not endpoint:
        if not account:
            raise ValueError("AZURE_STORAGE_CONNECTION_STRING has no AccountName or BlobEndpoint")
        protocol = parts.get("defaultendpointsprotocol", "https")
        endpoint = f"{protocol}://{account}.blob.{parts.get('endpointsuffix', 'core.windows.net')}"
    address = urlsplit(endpoint)
    return {
        "account_name": account or address.path.strip("/") or address.netloc.partition(".")[0],
        "endpoint": endpoint.rstrip("/"),
        "account_key": key,
        "sas_key": signature,
    }


def _given(config: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in config.items() if value}


CLOUDS = {"s3": _aws, "gs": _google, "az": _azure}
