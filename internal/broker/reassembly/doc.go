// Package reassembly reads large frames into a bounded amount of memory, which they take as their
// bytes arrive. It decides who waits for that memory, and cuts off a sender who holds some and has
// stalled while others wait. Frame formats, and how slow a sender may be when nobody waits, are left
// to the protocols.
//
// Partly read frames cannot deadlock, by the banker's rule: a frame is given more only if all the
// rest of it would fit too. So the frame that grew last can always finish, and then the one before it.
//
// We turned down reserving the size that a frame announces: a few bytes from each of a dozen
// connections then hold all the memory.
package reassembly
