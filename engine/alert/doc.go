// Package alert turns what happens to runs into alerts, stores them, and passes them to project(on_alert=).
//
//   - [Alert] is in alert.go, and the text of each kind in message.go.
//   - incident.go has the rules that make many occurrences one alert. They are idempotent, so
//     any number of processes may report the same occurrence.
//   - [Service] applies them to runs (service.go), and stores the result (records.go).
//   - delivery.go claims and retries pending alerts, and handler.go executes on_alert for one.
//   - A command alerts for its own run (command.go), and [Monitor] for a server's flows (monitor.go,
//     monitor_checks.go, monitor_broken.go). projects.go finds their projects.
package alert
