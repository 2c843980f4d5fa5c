# Transcodes a video to two sizes in parallel, then makes a thumbnail.
# The commands are placeholders: replace them with ffmpeg.
#
#   ruflo run examples/media.star --verbose

flow(description = "Transcode to two sizes, then make a thumbnail", pools = {"encoder": 2})

# What an attempt writes to $RUFLO_HEARTBEAT shows that it is alive, and reaches
# the next attempt, which continues from that segment.
TRANSCODE = """
finished=$(cat "$RUFLO_HEARTBEAT" 2>/dev/null || true)
for ((segment = ${finished:-0} + 1; segment <= 5; segment++)); do
    sleep 0.1
    echo "segment $segment of 5 at $2"
    echo "$segment" > "$RUFLO_HEARTBEAT"
done
sed "s/^/$2: /" "$1" > "$RUFLO_OUT/video.txt"
"""

source = step("download", shell("seq -f 'frame %g' 5"))

videos = {
    size: step(
        "transcode-" + size,
        shell(TRANSCODE, args = [source.output_file, size]),
        pool = "encoder",
        timeout = "2h",
        heartbeat = "30s",
        retries = 2,
    )
    for size in ["720p", "1080p"]
}

step(
    "thumbnail",
    shell('head -n 1 "$1/video.txt" | tee "$RUFLO_OUT/thumbnail.txt"', args = [videos["720p"].dir]),
    needs = videos.values(),
)
