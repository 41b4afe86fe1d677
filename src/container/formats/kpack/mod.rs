//! kpack moves the device code of libraries into one archive for each GPU. What stays is a *split*
//! library, which names itself and says where the archives are. Each of its former bundles is a
//! *unit*, known to the archives as `<name>#<number>`.

pub(in crate::container) mod archive;

pub(in crate::container) mod split;
