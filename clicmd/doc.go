// Package clicmd is the tfrun command line, as commands of mitchellh/cli. [Main]
// is the whole program; [Commands] lets a host mount the commands among its own.
//
// This is the one package that prompts and handles signals: while a command
// runs, a first interrupt cancels it and a second forces the stop.
package clicmd
