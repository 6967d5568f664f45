"""Azure's blob store, as Microsoft's emulator runs it."""

import base64
import hmac
import urllib.parse
import urllib.request

from tests.services.programs import Server, free_port, node_modules

ACCOUNT, CONTAINER = "testaccount", "models"
KEY = base64.b64encode(b"test-azure-secret").decode()


class Azurite(Server):
    url = f"az://{CONTAINER}"

    def __init__(self, folder):
        port = free_port()
        command = [
            node_modules("azurite", "azurite@3.37.0") / ".bin" / "azurite-blob",
            "--blobHost", "127.0.0.1", "--blobPort", port, "--inMemoryPersistence",
            "--disableTelemetry", "--skipApiVersionCheck", "--silent",
        ]  # fmt: skip
        super().__init__(command, folder, port, {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"})
        self.endpoint = f"http://127.0.0.1:{port}/{ACCOUNT}"
        # With a key given, clients never look for a cloud's metadata service.
        self.client_env = {
            "AZURE_STORAGE_CONNECTION_STRING": "DefaultEndpointsProtocol=http;"
            f"AccountName={ACCOUNT};AccountKey={KEY};BlobEndpoint={self.endpoint};"
        }

    def signature(self):
        """A shared access signature for the whole account."""
        fields = {"sp": "rwdlc", "ss": "b", "srt": "sco", "st": "", "se": "2099-01-01T00:00:00Z"}
        fields |= {"sip": "", "spr": "", "sv": "2019-12-12"}
        signed = "\n".join([ACCOUNT, *fields.values(), ""]).encode()
        fields["sig"] = base64.b64encode(hmac.digest(base64.b64decode(KEY), signed, "sha256"))
        return urllib.parse.urlencode({name: value for name, value in fields.items() if value})

    def start(self):
        super().start()
        url = f"{self.endpoint}/{CONTAINER}?restype=container&{self.signature()}"
        urllib.request.urlopen(urllib.request.Request(url, method="PUT")).close()
        return self
