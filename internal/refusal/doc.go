// Package refusal is the catalogue of error codes. Each stands here once, with what every protocol
// makes of it, and Error carries one from where it is raised to the client.
//
// The words of a refusal are written where it is raised, since only that place knows the numbers
// and the remedy. The package imports nothing of Sluice, so the client shares it.
package refusal
