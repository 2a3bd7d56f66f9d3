/** Reads what Boot's binder would pass over in silence: unknown names, bare numbers and other spellings of a quota. */
package io.github.sluicemq.spring.settings;
