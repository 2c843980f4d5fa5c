package starlark

// listKeywordHelp returns the help for the keywords of builtin, which is nil if it has none.
func listKeywordHelp(builtin string) []Term {
	switch builtin {
	case "step":
		return []Term{
			{"needs", "The step's dependencies: a handle, a name or a list of them. Each reference that the step uses also adds a dependency."},
			{"when", "A bool, or a reference to one. False skips the step."},
			{"run_on", `The required outcome of its dependencies: "success" (the default), "no_failure", "any_success", "failure" or "always".`},
			{"timeout", "The maximum duration of an attempt. The default for a task is 5 minutes, unless heartbeat or flow(timeout=) is set. None means no limit."},
			{"retries", "The maximum number of attempts after the first; by default 0."},
			{"retry_delay", "The delay before a retry; by default 5 seconds."},
			{"backoff", "The multiplier for each successive retry delay; by default 1."},
			{"max_delay", "The maximum retry delay; by default 1 hour."},
			{"allow_failure", "Continues the run and the dependent steps if the step fails."},
			{"pool", `The name of a pool of the flow, or else of the project. A dict such as {"cpu": 4, "db": 1} takes that many permits of each.`},
			{"pool_key", "A string or an int that selects the permits of each pool with per_key = True."},
			{"heartbeat", "Fails an attempt that neither prints nor writes $RUFLO_HEARTBEAT for this duration."},
			{"once", "Starts the step at most once in a run, unless a user requests a rerun."},
			{"cache", "True or a duration: reuses an earlier run's successful result if the step's dependencies are unchanged."},
			{"sensitive", "Treats its result as a secret, and does not store it."},
			{"queue", "On a cluster, the queue whose workers run the step."},
			{"incremental", "Allows the step to leave its outputs unmodified or incomplete, as make, rsync and checkpoints do."},
			{"undo", "An action, or a function from the result to an action, that runs if the run fails or is cancelled."},
			{"cleanup", "Like undo, but always runs, after all dependent steps have finished."},
			{"inputs", "Files or directories that it reads. A resume and the cache compare their content."},
			{"outputs", "Files or directories that each attempt must write."},
			{"description", "A one-line, human-readable description."},
		}
	case "project":
		return []Term{
			{"pools", `Limits that hold across all runs and processes, such as {"db": 3, "api": pool(8, rate = "500/m")}.`},
			{"max_runs", "The maximum number of runs that ruflo serve executes at once."},
			{"keep", "The default of flow(keep=)."},
			{"url", "The address of the web UI, for links in alerts."},
			{"on_alert", "A function that receives an alert, and returns an action or None."},
		}
	case "pool":
		return []Term{
			{"size", "The number of permits; by default unlimited."},
			{"rate", `The maximum number of attempts that start in any window of a period, such as "10/s", "500/m" or "100/15m".`},
			{"per_key", "Applies the limits separately to each value of step(pool_key=)."},
		}
	case "trigger.flow":
		return []Term{
			{"status", `"success", "failed", "cancelled", or a list of them.`},
			{"param", "A dict parameter, which receives the ID of each flow's run."},
		}
	case "trigger.file":
		return []Term{
			{"param", "A string parameter, which receives the path."},
			{"stable_for", "How long the size and the modification time must stay unchanged."},
		}
	case "trigger.webhook":
		return []Term{
			{"scheme", `How the sender authenticates: "bearer", "github", "stripe" or "standard" (Standard Webhooks).`},
			{"param", "A parameter that receives the body: parsed as JSON if its type is dict or list, and otherwise as text."},
			{"type_param", `With "github", a string parameter that receives the event's type, such as "push".`},
		}
	case "trigger.poll":
		return []Term{
			{"runs", "A function from the action's result to a dict, which maps each key to the parameters of its run."},
			{"name", "The scope of the keys. The polls of one flow need different names."},
		}
	case "flow":
		return []Term{
			{"name", "By default the file's path in the project, without .star."},
			{"description", "A one-line, human-readable description."},
			{"version", "An arbitrary label, recorded with each run."},
			{"env", "Environment variables for every step."},
			{"workdir", "The working directory of the steps and the base of relative paths; by default the file's directory."},
			{"parallel", "The maximum number of concurrent steps; by default 16, or the number of cores if that is greater."},
			{"timeout", "The maximum duration of the run."},
			{"defaults", `Default options for every step that executes a task, such as {"retries": 2}.`},
			{"pools", `Limits within one run, such as {"db": 2, "api": pool(rate = "10/s")}.`},
			{"on_success", "An action to run last if the run succeeds."},
			{"on_failure", "An action to run last if the run fails; run.error is the error message, and run.log_tail the failed step's last output."},
			{"schedule", `The schedule for ruflo serve: five cron fields, a shorthand such as "@daily", "@every 10m", or a list of these.`},
			{"triggers", "The events for which ruflo serve starts a run: a list of trigger.flow(), trigger.file(), trigger.webhook() and trigger.poll()."},
			{"timezone", `The schedule's time zone, such as "Europe/Berlin".`},
			{"catchup", `Which missed scheduled times to run: "none" (the default), "latest" or "all".`},
			{"overlap", `The policy for a start while another run is active: "allow", "skip" (the default with a schedule) or "queue".`},
			{"overlap_key", `A string or an int. The overlap policy applies only among runs with the same key, and is "queue" by default without a schedule.`},
			{"keep", "The number of runs to retain, or a retention period; by default project(keep=), or else all runs. None retains all runs."},
			{"files", "Files, directories and patterns to upload for cluster workers that lack the flow's directory."},
			{"deadline", "Raises a late alert if a run has not ended this long after its slot, or else its start. The run continues."},
			{"expect_success_every", "Makes ruflo serve raise a late alert if no run has succeeded for this long."},
		}
	}
	return nil
}
