//! What waits for what in a whole configuration, through its modules, as Terraform has it.

use hcl_edit::structure::{Block, Structure};
use indexmap::{IndexMap, IndexSet};

use super::block::{Declaration, attributes, is_hook, is_true, provisioners};
use super::expression::{References, files_read, references, references_in};
use super::module::{Call, Module};

/// As in `module.web.var.size`.
pub type Address = String;

pub struct Graph {
    pub objects: IndexMap<Address, Object>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    Resource,
    Data,
    Ephemeral,
    Provider,
    RemoteModule,
    /// A local, a variable or an output.
    #[default]
    Value,
    /// A local module's `count`, `for_each` and `depends_on`, which all in it wait for.
    ModuleStart,
    /// It waits for all in a local module.
    WholeModule,
}

#[derive(Default)]
pub struct Object {
    pub kind: Kind,
    /// `file:line`.
    pub place: String,
    /// That of the module in which its references are written.
    pub prefix: String,
    /// Apart from those in its provisioners and its `connection`, which go with the import.
    pub references: References,
    pub references_of_provisioners: References,
    /// What it waits for without naming it.
    pub implied: Vec<Address>,
    pub is_sensitive: bool,
    pub is_ephemeral: bool,
    /// A value that is made from a file.
    pub reads_file: bool,
    pub has_create_provisioner: bool,
}

/// Which of an object's references count.
#[derive(Clone, Copy, PartialEq)]
pub enum Edges {
    BeforeImport,
    AfterImport,
}

/// The arguments of a `module` block that all of the module waits for.
const FOR_WHOLE_MODULE: [&str; 3] = ["count", "for_each", "depends_on"];

impl Graph {
    pub fn of(root: &Module) -> Self {
        let mut graph = Self {
            objects: IndexMap::new(),
        };
        graph.add_module(root);
        graph
    }

    fn add_module(&mut self, module: &Module) {
        for declaration in &module.declarations {
            for (name, object) in objects_of(declaration) {
                let prefix = module.prefix.clone();
                self.objects
                    .insert(format!("{prefix}{name}"), Object { prefix, ..object });
            }
        }
        for call in &module.calls {
            self.add_call(call, &module.prefix);
        }
    }

    fn add_call(&mut self, call: &Call, prefix: &str) {
        let first = self.objects.len();
        self.add_module(&call.module);
        let inner = &call.module.prefix;
        let start = format!("{inner}(start)");
        let mut inside = Vec::new();
        for (address, object) in &mut self.objects[first..] {
            object.implied.push(start.clone());
            inside.push(address.clone());
        }
        let mut awaited = References::new();
        for (name, argument) in attributes(&call.declaration.block) {
            if FOR_WHOLE_MODULE.contains(&name) {
                awaited.extend(references_in(&argument.clone().into()));
            } else if let Some(variable) = self.objects.get_mut(&format!("{inner}var.{name}")) {
                prefix.clone_into(&mut variable.prefix);
                variable.references = with_for_each(references(&argument.value), &call.declaration);
                variable.reads_file = !files_read(&argument.value).is_empty();
                variable.place = call.declaration.place(argument);
            }
        }
        let before_module = Object {
            kind: Kind::ModuleStart,
            prefix: prefix.to_owned(),
            references: awaited,
            ..Object::default()
        };
        let whole_module = Object {
            kind: Kind::WholeModule,
            implied: inside,
            ..Object::default()
        };
        self.objects.insert(start, before_module);
        self.objects.insert(call.address(), whole_module);
    }

    /// The object that a reference names in the module with that `prefix`.
    pub fn resolve(&self, prefix: &str, reference: &str) -> Option<&Address> {
        let find = |name: String| {
            let found = self.objects.get_key_value(&format!("{prefix}{name}"));
            found.map(|(address, _)| address)
        };
        match Vec::from_iter(reference.split('.'))[..] {
            ["module", call, output, ..] => find(format!("module.{call}.output.{output}"))
                .or_else(|| find(format!("module.{call}"))),
            [mode @ ("data" | "ephemeral"), kind, name, ..] => {
                find(format!("{mode}.{kind}.{name}"))
            }
            [kind, name, ..] => find(format!("{kind}.{name}")),
            _ => None,
        }
    }

    /// All that `start` waits for, however far away. Each of them has fewer of its own, so sorting
    /// by their number puts every object after those that it waits for.
    pub fn dependencies_of(&self, start: &str, edges: Edges) -> IndexSet<&Address> {
        self.dependencies_through(start, edges, |_| true)
    }

    /// Likewise, but the search goes on only through the objects that it `passes`.
    pub fn dependencies_through(
        &self,
        start: &str,
        edges: Edges,
        passes: impl Fn(&Object) -> bool,
    ) -> IndexSet<&Address> {
        let mut reached = IndexSet::new();
        let mut unvisited = self.neighbours(&self.objects[start], edges);
        while let Some(address) = unvisited.pop() {
            let object = &self.objects[address];
            if address != start && reached.insert(address) && passes(object) {
                unvisited.extend(self.neighbours(object, edges));
            }
        }
        reached
    }

    fn neighbours<'a>(&'a self, object: &'a Object, edges: Edges) -> Vec<&'a Address> {
        let mut written = Vec::from_iter(&object.references);
        if edges == Edges::BeforeImport {
            written.extend(&object.references_of_provisioners);
        }
        let named = written
            .into_iter()
            .filter_map(|reference| self.resolve(&object.prefix, reference));
        let implied = object
            .implied
            .iter()
            .filter(|it| self.objects.contains_key(*it));
        named.chain(implied).collect()
    }
}

/// With those of the block's `for_each`, if they have its `each.value`.
pub fn with_for_each(mut all: References, declaration: &Declaration) -> References {
    if let Some(collection) = declaration.value("for_each")
        && all.iter().any(|it| it.starts_with("each.value"))
    {
        all.extend(references(collection));
    }
    all
}

/// Each by its address within its module.
fn objects_of(declaration: &Declaration) -> Vec<(String, Object)> {
    let block = &declaration.block;
    let name = declaration.label(0);
    let (kind, address) = match block.ident.as_str() {
        "resource" => (Kind::Resource, declaration.address()),
        "data" => (Kind::Data, format!("data.{}", declaration.address())),
        "ephemeral" => (
            Kind::Ephemeral,
            format!("ephemeral.{}", declaration.address()),
        ),
        "module" => (Kind::RemoteModule, format!("module.{name}")),
        "provider" => (Kind::Provider, provider_address(declaration)),
        "variable" => (Kind::Value, format!("var.{name}")),
        "output" => (Kind::Value, format!("output.{name}")),
        "locals" => return locals_of(declaration),
        _ => return Vec::new(),
    };
    let mut object = Object {
        kind,
        place: declaration.place(block),
        is_sensitive: is_true(block, "sensitive"),
        is_ephemeral: kind == Kind::Ephemeral || is_true(block, "ephemeral"),
        reads_file: declaration
            .value("value")
            .is_some_and(|it| !files_read(it).is_empty()),
        has_create_provisioner: provisioners(block).any(|it| !is_hook(it)),
        ..Object::default()
    };
    // A variable's own block can only validate it.
    if declaration.is("variable") {
        return vec![(address, object)];
    }
    for part in block.body.iter() {
        if is_for_provisioners(part) {
            object
                .references_of_provisioners
                .extend(references_in(part));
        } else {
            object.references.extend(references_in(part));
        }
    }
    if matches!(kind, Kind::Resource | Kind::Data) && declaration.value("provider").is_none() {
        let provider = name.split('_').next().unwrap_or(name);
        object.implied.push(format!("provider.{provider}"));
    }
    vec![(address, object)]
}

fn is_for_provisioners(part: &Structure) -> bool {
    let is_one = |block: &Block| block.has_ident("provisioner") || block.has_ident("connection");
    part.as_block().is_some_and(is_one)
}

/// One that has an alias goes by the name that resources have for it.
fn provider_address(provider: &Declaration) -> String {
    let name = provider.label(0);
    match provider.value("alias").and_then(|alias| alias.as_str()) {
        Some(alias) => format!("{name}.{alias}"),
        None => format!("provider.{name}"),
    }
}

fn locals_of(declaration: &Declaration) -> Vec<(String, Object)> {
    let mut locals = Vec::new();
    for (name, local) in attributes(&declaration.block) {
        let object = Object {
            place: declaration.place(local),
            references: references(&local.value),
            reads_file: !files_read(&local.value).is_empty(),
            ..Object::default()
        };
        locals.push((format!("local.{name}"), object));
    }
    locals
}
