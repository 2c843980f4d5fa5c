# A step that fails twice and then works, with a longer delay before each retry.
#
#   ruflo run examples/retry.star
#   ruflo show last connect

flaky = """
if [ "$RUFLO_ATTEMPT" -lt 3 ]; then
    echo "connection refused" >&2
    exit 1
fi
echo "connected on attempt $RUFLO_ATTEMPT"
"""

connect = step("connect", shell(flaky), retries = 4, retry_delay = "200ms", backoff = 2, timeout = "10s")
step("report", shell(["echo", "it took", connect.attempts, "attempts"]))
