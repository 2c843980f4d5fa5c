PAGES = {
    "fetch/0/get": {"output": read_file("api/orders-1.json")},
    "fetch/1/get": {"output": read_file("api/orders-2.json")},
}

def test_uploaded_file_is_mailed():
    steps = simulate("report.star", mocks = PAGES, time = "2025-03-01T09:00:00Z").steps
    assert.eq(steps["upload"].args["url"], "s3://reports/orders/orders-2025-03-01.csv")
    assert.eq(steps["mail"].status, "success")
    assert.eq(steps["mail"].args["subject"], "Order report: 3 orders")
    assert.eq(steps["mail"].args["attachments"], [steps["upload"].args["file"]])

def test_nothing_is_mailed_if_the_upload_fails():
    steps = simulate("report.star", mocks = PAGES | {"upload": {"error": "access denied"}}).steps
    assert.eq(steps["mail"].status, "blocked")
