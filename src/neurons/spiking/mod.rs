//! The spiking models. Each is one file with a `DESCRIPTOR` and a [`Kernel`](super::Kernel), and one line below.

macro_rules! declare_models {
    ($($module:ident,)*) => {
        $(mod $module;)*
        pub const DESCRIPTORS: &[&super::NeuronDescriptor] = &[$(&$module::DESCRIPTOR),*];
    };
}

declare_models! {
    lif,
}
