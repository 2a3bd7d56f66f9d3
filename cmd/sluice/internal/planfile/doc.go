// Package planfile reads and writes the CSV files that say which keys are on which plan.
//
// A key in quotes is taken exactly. One without is trimmed, and refused if it looks damaged. A file is read
// several times, and never held: it is checked as a whole before any of it is used, whatever its size.
package planfile
