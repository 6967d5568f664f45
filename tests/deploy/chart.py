"""Renders the chart, and runs a container of it as a kubelet would."""

import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.deploy.image import PROJECT
from tests.services.programs import program

CHART = PROJECT / "helm" / "tskstream"
REQUIRED = {
    "image": {"repository": "tskstream"},
    "settings": {"bootstrap_servers": "127.0.0.1:1", "checkpoint_url": "s3://models"},
}
PRODUCTION = yaml.safe_load((CHART / "values-production.yaml").read_text())


def helm(*arguments, values=None, kubeconfig="/dev/null"):
    command = [program("helm", "kubernetes-helm"), *arguments, "--kubeconfig", kubeconfig]
    command += [] if values is None else ["--values", "-"]
    return subprocess.run(command, input=yaml.safe_dump(values), capture_output=True, text=True)


def with_settings(settings, **values):
    return REQUIRED | values | {"settings": REQUIRED["settings"] | settings}


def render(values, *flags):
    """Resources by their template's name."""
    result = helm("template", "fraud", CHART, "--namespace", "ml", *flags, values=values)
    assert result.returncode == 0, result.stderr
    documents = result.stdout.split("# Source: ")[1:]
    return {
        Path(source).stem: next(yaml.safe_load_all(text))
        for source, _, text in (document.partition("\n") for document in documents)
    }


def container(image, rendered, pod, pod_name, secrets):
    """The command and the environment. Volumes are folders, and the only place to write."""
    (spec,) = pod["containers"]
    root = Path(tempfile.mkdtemp(dir=image.root))
    root.chmod(0o755)
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    for mount in spec["volumeMounts"]:
        folder, volume = root / mount["mountPath"][1:], volumes[mount["name"]]
        folder.mkdir(parents=True)
        if "emptyDir" in volume:
            folder.chmod(0o777)
        else:
            assert volume["configMap"]["name"] == rendered["configmap"]["metadata"]["name"]
            for name, text in rendered["configmap"]["data"].items():
                (folder / name).write_text(text)
    env = image.env | {"HOME": "/nonexistent", "TMPDIR": str(root / "tmp")}
    for source in spec.get("envFrom", ()):
        env |= secrets[source["secretRef"]["name"]]
    for variable in spec["env"]:
        match variable:
            case {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}:
                env[variable["name"]] = pod_name
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                env[variable["name"]] = secrets[name][key]
            case _:
                env[variable["name"]] = variable["value"]
    arguments = [f"{root}{each}" if each.startswith("/") else each for each in spec["args"]]
    user = image.as_user(pod["securityContext"]["runAsUser"])
    return [*user, *image.entrypoint, *arguments], env
