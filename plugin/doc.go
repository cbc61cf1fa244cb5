// Package plugin holds all of tfrun that speaks go-plugin.
//
//   - A [Broker] in a host's Broker field makes plans with large providers many
//     times faster, with the same result.
//   - [Providers] in its Providers field serves providers from the host's own
//     process, with no binary, registry or lock entry.
//   - [OpenView] runs another program as a view, and [ServeView] is the main
//     function of such a program.
package plugin
