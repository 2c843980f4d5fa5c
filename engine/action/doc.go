// Package action is the plug-in API for actions. Package executor runs them.
//
//   - definition.go, args.go: a [Definition], its parameter types and its [Args].
//   - attempt.go: the [Attempt] that Definition.Run receives, and the resources that attempts share.
//   - errors.go: errors that control retries, warnings, and panic recovery.
//   - segments.go: the validation of path arguments.
//   - describe.go: [Describe], which formats the command, URL or SQL of an action.
//   - control.go: the actions that the executor or a back end implements.
package action
