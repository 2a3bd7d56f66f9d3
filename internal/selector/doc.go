// Package selector is the JMS selector language: the part of SQL-92 with which a consumer
// chooses its messages, with ActiveMQ's comments and functions.
//
// It owns the grammar and the three-valued logic. What an identifier stands for is left
// to the caller, and finding a match in a queue to the broker. We turned down the general
// expression libraries: none has SQL's unknown, on which every test of a missing property
// depends.
package selector
