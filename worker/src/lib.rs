//! A game server in a pod, and the Job that backs it up.
