// Package std embeds the Starlark files that flows load as @std/NAME.star.
package std

import "embed"

// Files are the library's modules, without their tests.
//
//go:embed approval.star archive.star batch.star dates.star git.star http.star matrix.star notify.star paths.star ssh.star
var Files embed.FS
