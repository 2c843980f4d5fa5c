// Package secret reads variables and secrets, and masks secrets in text.
//
//   - environment.go, dotenv.go: the [Environment] of a flow, and the .env parser.
//   - classify.go, formats.go: which variables and parameters are secret, by name and by value.
//   - mask.go: [Mask] and [MaskStream], which match the encodings of a secret
//     (encodings.go, search.go), URL passwords and headers (credentials.go).
//   - disclosure.go: checks for text that is stored unmasked.
package secret
