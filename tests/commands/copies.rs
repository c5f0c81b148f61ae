//! What a copied project points at is never written to.
