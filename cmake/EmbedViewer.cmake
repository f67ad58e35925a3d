# Writes the viewer's files in FOLDER to OUTPUT, as the C++ definition of viewer::assets().
file(GLOB_RECURSE names RELATIVE ${FOLDER} ${FOLDER}/*.js ${FOLDER}/*.css ${FOLDER}/*.html)
set(entries "")
foreach(name IN LISTS names)
  file(READ ${FOLDER}/${name} digits HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${digits}")
  string(APPEND entries "      {\"${name}\", \"${bytes}\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"view/page.h\"

std::span<const clearhead::viewer::Asset> clearhead::viewer::assets() {
  static constexpr Asset kAssets[] = {
${entries}  };
  return kAssets;
}
")
