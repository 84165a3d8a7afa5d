"""A real kube-apiserver and etcd on a rig host. No kubelet or controller runs, so tests write statuses themselves."""

import base64
import json
from pathlib import Path

from clusterhub.errors import HubError
from clusterhub.remote.kubernetes import NAMESPACES, Kubernetes
from tests.rig.components import COMPONENTS, needs
from tests.rig.waiting import wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"
ADMIN = "admin-token"
# The account that deploy/kubernetes-rbac*.yaml bind their roles to. It has no rights until those are applied.
HUB = "hub-token"
NOBODY = "nobody-token"


class KubeApi:
    """`api = KubeApi(rig["ctl"])` runs until the rig ends. `api.admin` is a client, `api.kubeconfig(HUB)` a text."""

    def __init__(self, host, scheduler=False):
        self.host = host
        self._bin = Path(needs(str(COMPONENTS / "kubernetes/bin/kube-apiserver"))).parent
        (host.home / "tokens.csv").write_text(
            f"{ADMIN},admin,1,system:masters\n{HUB},system:serviceaccount:clusterhub:clusterhub,2\n{NOBODY},nobody,3\n"
        )
        host.run("openssl genrsa -out accounts.key 2048")
        etcd = "http://127.0.0.1:2379"
        host.spawn(
            f"{self._bin}/etcd --data-dir=/dev/shm/etcd --listen-client-urls={etcd} --advertise-client-urls={etcd}"
        )
        # The watch cache needs a newer etcd than is packaged.
        log = host.spawn(f"""{self._bin}/kube-apiserver --etcd-servers={etcd} --cert-dir=certs --secure-port=6443 \
            --advertise-address={host.outer_address} --watch-cache=false --service-cluster-ip-range=10.96.0.0/24 \
            --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-issuer=https://rig \
            --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \
            --disable-admission-plugins=ServiceAccount,TaintNodesByCondition""")
        self.port = host.forward(6443)
        wait_until((host.home / "certs/apiserver.key").exists, 120, log.read_text)
        (host.home / "kubeconfig").write_text(self.kubeconfig(port=6443))
        self.admin = Kubernetes(self.kubeconfig())
        wait_until(self._ready, 180, log.read_text)
        if scheduler:
            host.spawn(f"{self._bin}/kube-scheduler --kubeconfig=kubeconfig --leader-elect=false --secure-port=0")

    def kubeconfig(self, token=ADMIN, port=None):
        authority = base64.b64encode((self.host.home / "certs/apiserver.crt").read_bytes()).decode()
        cluster = {
            "server": f"https://127.0.0.1:{port or self.port}",
            "certificate-authority-data": authority,
            "tls-server-name": "kubernetes",
        }
        return json.dumps(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "rig",
                "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": "rig"}}],
                "clusters": [{"name": "rig", "cluster": cluster}],
                "users": [{"name": "rig", "user": {"token": token}}],
            }
        )

    def kubectl(self, arguments, **options):
        return self.host.run(f"{self._bin}/kubectl --kubeconfig=kubeconfig {arguments}", **options).stdout

    def apply(self, manifest, namespace=None):
        """Applies a file. Server-side, since the Workload CRD is too large for the other way."""
        where = f"--namespace={namespace}" if namespace else ""
        self.kubectl(f"apply --server-side {where} -f -", input=Path(manifest).read_text())

    def _ready(self):
        try:
            started = self.admin.get(NAMESPACES, "default")
        except HubError:
            return False
        return started and self.kubectl("get --raw /readyz", check=False) == "ok"
