// Package crash holds the tests that kill, freeze and starve real workers and real servers under load, and
// then hold every sink to the known revenue. They carry the build tag servers.
package crash
