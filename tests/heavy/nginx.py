"""nginx with the configuration that we ship."""

from pathlib import Path

from tests.gateway.servers import free_port, program

CONFIG = Path(__file__).parents[2] / "examples/nginx.conf"


def nginx_before(sidecar_ports, folder):
    port, config = free_port(), CONFIG.read_text()
    for shipped, ours in zip([8080, 8081, 8082], [port, *sidecar_ports], strict=True):
        config = config.replace(f":{shipped};", f":{ours};")
    (folder / "nginx.conf").write_text(config)
    return program(["nginx", "-p", folder, "-c", folder / "nginx.conf"], port)
