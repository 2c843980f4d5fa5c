# A project that runs unattended: a file trigger, a flow trigger, shared limits, deadlines and alerts. It needs no network.
#
#   cd examples/project
#   ruflo test                     # limits and deadlines, on a virtual clock
#   ruflo alert test               # appends a sample to out/alerts.log
#   ruflo serve &
#   mkdir -p inbox
#   cp samples/invalid.csv inbox   # ingest fails, and raises one alert
#   cp samples/monday.csv inbox    # ingest recovers, and its success starts report
#   ruflo list; ruflo pools; ruflo alert list; cat out/report.txt

def record_alert(alert):
    # In production, return email(...) or slack(...) instead.
    return shell("mkdir -p out && cat >> out/alerts.log", stdin = "[%s] %s\n\n" % (alert.kind, alert.text))

project(
    pools = {
        "warehouse": 1,  # one connection, for all runs of both flows
        "geocoder": pool(4, rate = "2/s"),
    },
    keep = "30d",
    url = "http://127.0.0.1:8642",
    on_alert = record_alert,
)
