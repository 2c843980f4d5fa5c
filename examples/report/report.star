# Pages through an API, writes the orders as CSV, uploads the file to S3 and mails it.
#
#   ruflo test examples/report    # with mocks; needs no server
#
# To run it offline against real servers, start an API, SeaweedFS and an SMTP server that prints each message:
#
#   python3 -m http.server 8000 --bind 127.0.0.1 --directory examples/report/api &
#   AWS_ACCESS_KEY_ID=example AWS_SECRET_ACCESS_KEY=example-secret \
#     weed server -s3 -dir="$(mktemp -d)" -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.volumeSizeLimitMB=64 &
#   python3 -u -m aiosmtpd -n -l 127.0.0.1:8025 &
#
# When they are up:
#
#   echo "s3.bucket.create -name reports" | weed shell -master=127.0.0.1:9333
#   cp examples/report/local.env examples/report/.env
#   ruflo run examples/report/report.star

load("@std/http.star", "paginate")

flow(description = "Mail a CSV report of an API's orders", defaults = {"retries": 2})

api = param("api", default = "http://127.0.0.1:8000/orders-1.json", help = "The URL of the first page")
destination = param("destination", default = "s3://reports/orders", help = "The S3 prefix for the reports")
recipient = param("to", default = "sales@example.com", help = "The recipient's address")

file_name = "orders-%s.csv" % run.time.format("2006-01-02")

orders = step("fetch", paginate(api, items = "orders", next = "links.next"))
order_count = step("count", call(len, orders.value)).value
table = step("write", file.write("out/" + file_name, orders.value))
upload = step("upload", s3.put(destination + "/" + file_name, file = "out/" + file_name), needs = table)

step("mail", email(
    to = recipient,
    subject = "Order report: %d orders" % order_count,
    body = "The report is attached, and archived at %s." % upload.url,
    attachments = ["out/" + file_name],
))
