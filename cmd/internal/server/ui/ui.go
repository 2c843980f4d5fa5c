// Package ui embeds the web UI.
//
// src/ holds its TypeScript source, and files/ the bundle that "npm run build" generates from it. The bundle is
// committed, so that building ruflo does not require Node.js. docs/ui.md describes how to work on it.
package ui

import (
	"embed"
	"io/fs"
)

//go:embed files
var embedded embed.FS

// Files are the page, its script and its styles.
var Files, _ = fs.Sub(embedded, "files")
