"""Operations on matrices, complex numbers and structs. Only a kernel that has one loads this."""
