# Deploys a version host by host after approval, and rolls it back if a health check fails.
# Files under out/hosts represent the hosts; for real ones, use ssh() from @std/ssh.star.
#
#   ruflo run examples/deploy.star -p version=1.5
#   ruflo signal last ship                        # in another terminal
#
# With -p sick=web-3 that host fails its check, and it and those before it get their old version back.

load("@std/approval.star", "approval")
load("@std/batch.star", "rolling")

flow(description = "A rolling deployment with approval and rollback", overlap = "queue")

version = param("version", default = "1.4", help = "What to deploy")
hosts = param("hosts", default = ["web-1", "web-2", "web-3", "web-4"])
sick = param("sick", default = "", help = "A host that is to fail its health check")

def install(host, wanted):
    return file.write("out/hosts/" + host, wanted)

def upgrade(host):
    running = step("running", shell('cat "out/hosts/$1" 2>/dev/null || echo 1.0', args = [host]))
    installed = step("install", install(host, version), undo = install(host, running.output), needs = running)
    step("health", shell(["test", host, "!=", sick]), needs = installed, retries = 2, retry_delay = "200ms")

approved = step("approve", approval("ship", "Deploy %s to %d hosts?" % (version, len(hosts)), deadline = "4h"))
step("deploy", rolling(hosts, lambda host: call(upgrade, host)), needs = approved)
