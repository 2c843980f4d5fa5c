def simulate_ingest(order_count, geocode = {"output": "1 Lisbon"}):
    text = "id,city\n" + "".join(["%d,Lisbon\n" % i for i in range(order_count)])
    return simulate("ingest.star", params = {"path": "orders.csv"}, mocks = {"read": {"output": text}, "geocode/*": geocode})

def simulate_report(query_duration):
    query = {"output": "1", "duration": query_duration}
    return simulate("report.star", mocks = {"orders": query, "cities": query})

def test_rate_allows_two_calls_a_second():
    result = simulate_ingest(10)
    assert.eq(result.duration, 4 * time.second)
    assert.eq(result.alerts, [])

def test_large_file_misses_its_deadline():
    result = simulate_ingest(300)
    assert.eq(result.status, "success")
    assert.eq([alert.kind for alert in result.alerts], ["late"])

def test_failure_alert_names_the_step():
    [alert] = simulate_ingest(1, geocode = {"error": "quota exceeded"}).alerts
    assert.eq(alert.title, "ingest failed in step geocode/0")

def test_queries_share_one_connection():
    assert.eq(simulate_report("2m").duration, 4 * time.minute)

def test_waiting_for_the_pool_counts_towards_the_deadline():
    [alert] = simulate_report("3m").alerts
    assert.eq((alert.kind, alert.step), ("late", "cities"))
