# Copies only the records that are new since the last run that succeeded.
#
#   ruflo run examples/sync.star    # copies three records to examples/out/
#   ruflo run examples/sync.star    # has nothing to copy
#
# Add a line to data/events.jsonl and run it again.

flow(description = "Sync new events, by a watermark", overlap = "queue")

watermark = state.get("last_id", 0)

def newer(lines, last_id):
    events = [json.decode(line) for line in lines]
    events = [event for event in events if event["id"] > last_id]
    return {
        "count": len(events),
        "last_id": max([last_id] + [event["id"] for event in events]),
        "text": "".join([json.encode(event) + "\n" for event in events]),
    }

source = step("read", file.read("data/events.jsonl"))
batch = step("select", call(newer, source.lines, watermark)).value

copied = step(
    "copy",
    shell("mkdir -p out && cat >> out/synced.jsonl", stdin = batch["text"]),
    when = batch["count"] > 0,
)

# The new watermark takes effect only if the whole run succeeds.
step("advance", state.set("last_id", batch["last_id"]), needs = copied)
